library(lmerTest)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d"))

fit <- lmer(y ~ 1 + (1 | g), data = d, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -16.92644607, from 10 rows
#   (Intercept): -0.3883916, SE 0.6292035
#   covariance of (Intercept) in g: 1.015025
#   residual variance: 1.384624
