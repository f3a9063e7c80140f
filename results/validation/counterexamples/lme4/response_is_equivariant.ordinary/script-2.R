library(lmerTest)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$t <- as.numeric(file[["t"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"))
d$k <- factor(file[["k"]], levels = c("a", "b", "c", "d", "e", "f"))

fit <- lmer(y ~ t + (1 | g) + (1 | k), data = d, REML = FALSE, weights = w)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -87.09649455, from 72 rows
#   (Intercept): 4.752359, SE 0.5410151
#   t: 2.491357, SE 0.116902
#   covariance of (Intercept) in g: 1.021005
#   covariance of (Intercept) in k: 0.2151712
#   residual variance: 0.9349437
