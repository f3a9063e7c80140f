library(nlme)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h", "i"))
d$y <- as.numeric(file[["y"]])
d$f <- factor(file[["f"]], levels = c("a", "b", "c"))
d$x <- as.numeric(file[["x"]])

fit <- lme(y ~ f + x, data = d, random = list(g = ~ 1 + x), method = "REML", na.action = na.omit)
print(summary(fit))
print(logLik(fit))
if (inherits(fit, "lme")) print(list(VarCorr(fit), ranef(fit)))

# At the maximum: log-likelihood -48.79073061, from 34 rows
#   (Intercept): -2.390949, SE 0.3916572
#   fb: 1.356605, SE 0.3843347
#   fc: -2.660855, SE 0.3842068
#   x: 0.8956855, SE 0.1434528
#   covariance of (Intercept), x in g: 0.7557916 -0.07288366 -0.07288366 0.00702843
#   residual variance: 0.7041959
