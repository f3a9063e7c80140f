library(lmerTest)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "A"))
d$t <- as.numeric(file[["t"]])
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("a", "A", "a ", "NA", "\U000000e9", "e\U00000301", "1", "01", "1.0", "None"))

fit <- lmer(y ~ trt + t + trt:t + (1 + x | g), data = d, REML = TRUE, weights = w)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -32.21140481, from 51 rows
#   (Intercept): 0.009007756, SE 0.356936
#   trtA: 0.8084617, SE 0.5026727
#   t: 1.005142, SE 0.03010475
#   trtA:t: -1.258213, SE 0.04160826
#   covariance of (Intercept), x in g: 0.5965145 0.06162076 0.06162076 0.08116715
#   residual variance: 0.07334034
