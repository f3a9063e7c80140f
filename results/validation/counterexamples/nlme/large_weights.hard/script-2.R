library(nlme)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$g <- factor(file[["g"]], levels = c("a", "b", "c"))
d$y <- as.numeric(file[["y"]])
d$w <- as.numeric(file[["w"]])

d$inverse.weight <- 1 / d$w
fit <- lme(y ~ 1, data = d, random = list(g = ~ 1), weights = varFixed(~ inverse.weight), method = "REML", na.action = na.omit)
print(summary(fit))
print(logLik(fit))
if (inherits(fit, "lme")) print(list(VarCorr(fit), ranef(fit)))

# At the maximum: log-likelihood -21.41340396, from 10 rows
#   (Intercept): -1.021749, SE 1.297367
#   covariance of (Intercept) in g: 3.241644
#   residual variance: 8.26041
