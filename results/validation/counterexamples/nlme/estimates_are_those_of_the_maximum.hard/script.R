library(nlme)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$g <- factor(file[["g"]], levels = c("a", "b", "d", "e", "f", "g", "h", "i", "j", "k"))
d$y <- as.numeric(file[["y"]])
d$f <- factor(file[["f"]], levels = c("a", "b", "c"))
d$x <- as.numeric(file[["x"]])

fit <- lme(y ~ f + x, data = d, random = list(g = ~ 1 + x), method = "REML", na.action = na.omit)
print(summary(fit))
print(logLik(fit))
if (inherits(fit, "lme")) print(list(VarCorr(fit), ranef(fit)))

# At the maximum: log-likelihood -46.2037, from 31 rows
#   (Intercept): -2.358177, SE 0.4518634
#   fb: 1.438695, SE 0.4311079
#   fc: -3.152541, SE 0.4123755
#   x: 0.929864, SE 0.1451666
#   covariance of (Intercept), x in g: 1.04529 -0.08258791 -0.08258791 0.006525238
#   residual variance: 0.7316894
