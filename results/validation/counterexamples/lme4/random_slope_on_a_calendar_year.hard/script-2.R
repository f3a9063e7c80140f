library(lmerTest)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "b"))
d$t <- as.numeric(file[["t"]])
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p", "q", "r", "s", "t", "u", "v", "w", "x", "y", "z", "aa", "bb", "cc", "dd", "ee", "ff", "gg", "hh"))

fit <- lmer(y ~ trt + t + trt:t + (1 + x | g), data = d, REML = FALSE, weights = w)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -93.65358189, from 122 rows
#   (Intercept): -0.7443733, SE 0.1645051
#   trtb: -0.2430947, SE 0.2389598
#   t: 0.881179, SE 0.01753339
#   trtb:t: -0.7694831, SE 0.02628956
#   covariance of (Intercept), x in g: 0.364054 -0.08658371 -0.08658371 1.649206
#   residual variance: 0.06268914
