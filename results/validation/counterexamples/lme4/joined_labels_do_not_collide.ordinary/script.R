library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$g <- factor(file[["g"]], levels = c("a", "a:a", "a:a:a", "a:a:a:a", "a:a:a:a:a", "a:a:a:a:a:a", "a:a:a:a:a:a:a", "a:a:a:a:a:a:a:a"))
d$h <- factor(file[["h"]], levels = c("a", "a:a", "a:a:a"))
d$k <- factor(file[["k"]], levels = c("a", "b", "c", "d", "e", "f"))

fit <- lmer(y ~ 1 + (1 | g/h) + (1 | k), data = d, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -51.27556963, from 27 rows
#   (Intercept): 0.6634304, SE 0.8308021
#   covariance of (Intercept) in g: 2.995101
#   covariance of (Intercept) in h:g: 1.084882
#   covariance of (Intercept) in k: 0.9051086
#   residual variance: 0.6499181
