library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$f <- factor(file[["f"]], levels = c("8", "9", "10", "11", "12"))
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("8", "9", "10", "11", "12", "13", "14", "15", "16"))

fit <- lmer(y ~ f + (1 + x | g), data = d, REML = FALSE, weights = w)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -49.39988174, from 38 rows
#   (Intercept): 1.227119, SE 0.3028309
#   f9: 3.857973, SE 0.3625149
#   f10: -0.4192012, SE 0.3826751
#   f11: 2.649005, SE 0.4067849
#   f12: 3.043135, SE 0.4186825
#   covariance of (Intercept), x in g: 0.1237738 0.4019134 0.4019134 1.305078
#   residual variance: 0.52413
