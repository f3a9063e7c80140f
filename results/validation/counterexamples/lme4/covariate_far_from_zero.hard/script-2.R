library(lmerTest)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("a", "A", "a ", "NA", "\U000000e9", "e\U00000301", "1", "01", "1.0", "None"))

fit <- lmer(y ~ x + (1 | g), data = d, REML = FALSE)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -8.641524245, from 88 rows
#   (Intercept): 0.4614882, SE 0.02891061
#   x: 0.1269401, SE 0.02203607
#   covariance of (Intercept) in g: 3.781781e-05
#   residual variance: 0.07121808
