library(lmerTest)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("u99", "u98"))
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("u99", "u98", "u97", "u96", "u95", "u94", "u93", "u92", "u91", "u90", "u89", "u88"))

fit <- lmer(y ~ trt + x + (1 | g), data = d, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -182.5111481, from 48 rows
#   (Intercept): 45.12831, SE 6.546941
#   trtu98: 0.7359691, SE 9.25713
#   x: 7.385452, SE 1.395284
#   covariance of (Intercept) in g: 234.3156
#   residual variance: 90.70618
