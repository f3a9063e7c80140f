library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$side <- factor(file[["side"]], levels = c("a", "b"))
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"))

fit <- lmer(y ~ 0 + (1 + side | g), data = d, REML = FALSE)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -222.9460481, from 56 rows
#   covariance of (Intercept), sideb in g: 0.8583822 -13.79421 -13.79421 315.9547
#   residual variance: 112.8371
