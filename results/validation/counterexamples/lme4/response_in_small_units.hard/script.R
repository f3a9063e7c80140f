library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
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

# At the maximum: log-likelihood 107.4131489, from 10 rows
#   (Intercept): -3.883916e-07, SE 6.292035e-07
#   covariance of (Intercept) in g: 1.015025e-12
#   residual variance: 1.384624e-12
