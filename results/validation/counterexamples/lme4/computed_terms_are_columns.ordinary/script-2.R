library(lmerTest)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "A"))
d$x <- as.numeric(file[["x"]])
d$t <- as.numeric(file[["t"]])
d$g <- factor(file[["g"]], levels = c("a", "A", "a ", "NA", "\U000000e9", "e\U00000301", "1"))

fit <- lmer(y ~ trt + x + (1 + t + x | g), data = d, REML = FALSE)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -99.03394332, from 53 rows
#   (Intercept): 1.917256, SE 0.765597
#   trtA: -0.8542015, SE 1.234781
#   x: -3.497129, SE 1.117438
#   covariance of (Intercept), t, x in g: 4.076212 -0.1986349 1.160478 -0.1986349 0.01672253 -0.2099682 1.160478 -0.2099682 9.369931
#   residual variance: 0.9670438
