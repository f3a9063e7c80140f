library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "A"))
d$t <- as.numeric(file[["t"]])
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("A", "a ", "NA", "\U000000e9", "e\U00000301", "1", "01", "1.0"))

fit <- lmer(y ~ trt + t + trt:t + (1 + x | g), data = d, REML = TRUE, weights = w)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -21.99214869, from 40 rows
#   (Intercept): -0.2397074, SE 0.3345318
#   trtA: 1.176886, SE 0.4776856
#   t: 1.007619, SE 0.03238048
#   trtA:t: -1.275095, SE 0.04606888
#   covariance of (Intercept), x in g: 0.5246873 1.149982e-05 1.149982e-05 6.537273e-10
#   residual variance: 0.06879849
