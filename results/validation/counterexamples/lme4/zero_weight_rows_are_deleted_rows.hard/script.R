library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$f <- factor(file[["f"]], levels = c("a", "b", "c", "d", "e"))
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f"))

fit <- lmer(y ~ f + x + (1 | g), data = d, REML = TRUE, weights = w)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -13.53424886, from 28 rows
#   (Intercept): 0.5593012, SE 0.1613379
#   fb: 0.2022138, SE 0.203579
#   fc: 0.3073109, SE 0.2060837
#   fd: -0.654449, SE 0.2139386
#   fe: -0.1236053, SE 0.2024666
#   x: -0.4136905, SE 0.07483128
#   covariance of (Intercept) in g: 0.01753304
#   residual variance: 0.1058169
