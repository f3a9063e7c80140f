library(nlme)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e"))
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "b"))
d$t <- as.numeric(file[["t"]])
d$x <- as.numeric(file[["x"]])

fit <- lme(y ~ trt + t, data = d, random = list(g = ~ 1 + x), method = "REML", na.action = na.omit)
print(summary(fit))
print(logLik(fit))
if (inherits(fit, "lme")) print(list(VarCorr(fit), ranef(fit)))

# At the maximum: log-likelihood -19.23755978, from 16 rows
#   (Intercept): 0.605891, SE 0.6196138
#   trtb: -3.198547, SE 0.6647897
#   t: 0.9020174, SE 0.09778456
#   covariance of (Intercept), x in g: 1.144252 -1.036969 -1.036969 1.342618
#   residual variance: 0.1783546
