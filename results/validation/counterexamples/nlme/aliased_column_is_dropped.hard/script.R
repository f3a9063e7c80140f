library(nlme)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e"))
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "b"))
d$x <- as.numeric(file[["x"]])
d$x2 <- as.numeric(file[["x2"]])

fit <- lme(y ~ trt + x + x2, data = d, random = list(g = ~ 1), method = "REML", na.action = na.omit)
print(summary(fit))
print(logLik(fit))
if (inherits(fit, "lme")) print(list(VarCorr(fit), ranef(fit)))

# At the maximum: log-likelihood -27.45462284, from 20 rows
#   (Intercept): 2.392293, SE 0.4287035
#   trtb: 1.010186, SE 0.6849755
#   x: 0.836725, SE 0.1877725
#   x2: 0, SE 0
#   covariance of (Intercept) in g: 0.3548329
#   residual variance: 0.7857693
