library(nlme)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$g <- factor(file[["g"]], levels = c("a", "a/a", "a/a/a", "a/a/a/a", "a/a/a/a/a", "a/a/a/a/a/a", "a/a/a/a/a/a/a", "a/a/a/a/a/a/a/a", "a/a/a/a/a/a/a/a/a", "a/a/a/a/a/a/a/a/a/a", "a/a/a/a/a/a/a/a/a/a/a", "a/a/a/a/a/a/a/a/a/a/a/a"))
d$h <- factor(file[["h"]], levels = c("a", "a/a", "a/a/a"))
d$y <- as.numeric(file[["y"]])

fit <- lme(y ~ 1, data = d, random = list(g = ~ 1, h = ~ 1), method = "REML", na.action = na.omit)
print(summary(fit))
print(logLik(fit))
if (inherits(fit, "lme")) print(list(VarCorr(fit), ranef(fit)))

# At the maximum: log-likelihood -228.0534588, from 56 rows
#   (Intercept): -33.98687, SE 3.054342
#   covariance of (Intercept) in g: 56.17884
#   covariance of (Intercept) in h:g: 73.92904
#   residual variance: 127.2135
