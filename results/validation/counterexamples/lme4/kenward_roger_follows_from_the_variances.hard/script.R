library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "b"))
d$t <- as.numeric(file[["t"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f"))
d$k <- factor(file[["k"]], levels = c("a", "b", "c", "d", "e"))

fit <- lmer(y ~ trt + t + trt:t + (1 | g) + (1 | k), data = d, REML = TRUE, weights = w)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -28.4804146, from 18 rows
#   (Intercept): -6.269239, SE 0.7512468
#   trtb: -3.456641, SE 1.300331
#   t: -0.7170299, SE 0.2159584
#   trtb:t: 3.492095, SE 0.3612649
#   covariance of (Intercept) in g: 0.09192068
#   covariance of (Intercept) in k: 0
#   residual variance: 1.663271
