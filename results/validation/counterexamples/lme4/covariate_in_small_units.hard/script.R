library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$f <- factor(file[["f"]], levels = c("8", "9", "10"))
d$x <- as.numeric(file[["x"]])
d$t <- as.numeric(file[["t"]])
d$g <- factor(file[["g"]], levels = c("8", "9", "10", "11"))

fit <- lmer(y ~ f + x + (1 + t | g), data = d, REML = FALSE, weights = w)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -70.64371091, from 20 rows
#   (Intercept): 25.7318, SE 3.979297
#   f9: -14.53813, SE 2.761145
#   f10: 5.033275, SE 2.496625
#   x: 17.52519, SE 0.6569445
#   covariance of (Intercept), t in g: 26.15904 -399.1437 -399.1437 2057590
#   residual variance: 28.56182
