library(nlme)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$g <- factor(file[["g"]], levels = c("a", "A", "a ", "NA", "\U000000e9", "e\U00000301"))
d$y <- as.numeric(file[["y"]])
d$t <- as.numeric(file[["t"]])
d$side <- factor(file[["side"]], levels = c("a", "A"))

fit <- lme(y ~ t, data = d, random = list(g = ~ 1 + side), method = "REML", na.action = na.omit)
print(summary(fit))
print(logLik(fit))
if (inherits(fit, "lme")) print(list(VarCorr(fit), ranef(fit)))

# At the maximum: log-likelihood -40.04452589, from 29 rows
#   (Intercept): -3.624847, SE 0.3420933
#   t: 3.726326, SE 0.05807049
#   covariance of (Intercept), sideA in g: 0.003237271 0.0214699 0.0214699 0.1423905
#   residual variance: 0.767756
