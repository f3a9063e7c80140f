library(glmmTMB)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h"))
d$h <- factor(file[["h"]], levels = c("a", "b"))

fit <- glmmTMB(y ~ 0 + (1 | g/h), data = d, REML = FALSE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -144.3315397, from 34 rows
#   covariance of (Intercept) in g: 567.6234
#   covariance of (Intercept) in h:g: 214.5421
#   residual variance: 89.93971
