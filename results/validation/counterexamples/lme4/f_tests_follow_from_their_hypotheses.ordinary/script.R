library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$f <- factor(file[["f"]], levels = c("a", "b", "c", "d", "e"))
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h", "i", "j"))

fit <- lmer(y ~ f + (1 | g), data = d, REML = TRUE, weights = w)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -17.73881765, from 22 rows
#   (Intercept): -0.0549827, SE 0.2806646
#   fb: -1.321154, SE 0.350905
#   fc: -0.4550601, SE 0.3582034
#   fd: 3.146973, SE 0.3833118
#   fe: 1.024661, SE 0.383695
#   covariance of (Intercept) in g: 0.03890195
#   residual variance: 0.7051599
