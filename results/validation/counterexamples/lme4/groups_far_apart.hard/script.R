library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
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

# At the maximum: log-likelihood -220.5850325, from 48 rows
#   (Intercept): 427.6547, SE 298.804
#   trtu98: -830.5543, SE 422.5727
#   x: 8.129757, SE 1.444016
#   covariance of (Intercept) in g: 535680.3
#   residual variance: 90.18746
