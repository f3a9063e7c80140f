library(glmmTMB)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "b"))
d$x <- as.numeric(file[["x"]])
d$side <- factor(file[["side"]], levels = c("a", "b"))
d$g <- factor(file[["g"]], levels = c("a", "b", "d", "e", "f", "g", "h", "i", "j", "k", "l"))

fit <- glmmTMB(y ~ trt + x + (1 + side | g), data = d, REML = FALSE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -529.6712447, from 143 rows
#   (Intercept): 3.842403, SE 5.810517
#   trtb: -2.700932, SE 7.878673
#   x: 10.71817, SE 0.6950338
#   covariance of (Intercept), sideb in g: 160.0344 1.1044 1.1044 20.58835
#   residual variance: 70.59225
