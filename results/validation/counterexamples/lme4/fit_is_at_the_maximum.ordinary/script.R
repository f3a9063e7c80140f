library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$side <- factor(file[["side"]], levels = c("a", "b"))
d$g <- factor(file[["g"]], levels = c("c", "e", "g", "h"))

fit <- lmer(y ~ 0 + (1 + side | g), data = d, REML = FALSE)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -52.52231941, from 12 rows
#   covariance of (Intercept), sideb in g: 6.414648 -66.45848 -66.45848 766.8171
#   residual variance: 224.7825
