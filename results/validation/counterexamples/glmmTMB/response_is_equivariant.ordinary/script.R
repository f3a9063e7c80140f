library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h"))
d$h <- factor(file[["h"]], levels = c("a", "b"))

fit <- glmmTMB(y ~ 0 + (1 | g/h), data = d, REML = FALSE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -199.0524287, from 34 rows
#   covariance of (Intercept) in g: 14190.59
#   covariance of (Intercept) in h:g: 5363.553
#   residual variance: 2248.493
