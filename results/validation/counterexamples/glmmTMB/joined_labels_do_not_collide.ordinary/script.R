library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$g <- factor(file[["g"]], levels = c("a", "a:a", "a:a:a", "a:a:a:a", "a:a:a:a:a", "a:a:a:a:a:a", "a:a:a:a:a:a:a", "a:a:a:a:a:a:a:a"))
d$h <- factor(file[["h"]], levels = c("a", "a:a", "a:a:a"))
d$k <- factor(file[["k"]], levels = c("a", "b", "c", "d", "e", "f"))

fit <- glmmTMB(y ~ 1 + (1 | g/h) + (1 | k), data = d, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -74.9608159, from 41 rows
#   (Intercept): 0.71575, SE 0.7677279
#   covariance of (Intercept) in g: 2.222584
#   covariance of (Intercept) in h:g: 1.351306
#   covariance of (Intercept) in k: 0.9759831
#   residual variance: 0.7222013
