library(nlme)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$g <- factor(file[["g"]], levels = c("8", "9", "10", "11"))
d$y <- as.numeric(file[["y"]])
d$f <- factor(file[["f"]], levels = c("8", "9", "10"))
d$x <- as.numeric(file[["x"]])
d$t <- as.numeric(file[["t"]])
d$w <- as.numeric(file[["w"]])

d$inverse.weight <- 1 / d$w
fit <- lme(y ~ f + x, data = d, random = list(g = ~ 1 + t), weights = varFixed(~ inverse.weight), method = "ML", na.action = na.omit)
print(summary(fit))
print(logLik(fit))
if (inherits(fit, "lme")) print(list(VarCorr(fit), ranef(fit)))

# At the maximum: log-likelihood -70.64371091, from 20 rows
#   (Intercept): 25.7318, SE 3.979297
#   f9: -14.53813, SE 2.761145
#   f10: 5.033275, SE 2.496625
#   x: 17.52519, SE 0.6569445
#   covariance of (Intercept), t in g: 26.15904 -39914.53 -39914.53 2.05759e+10
#   residual variance: 28.56182
