library(nlme)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d"))
d$y <- as.numeric(file[["y"]])
d$f <- factor(file[["f"]], levels = c("a", "b", "c"))
d$x <- as.numeric(file[["x"]])
d$w <- as.numeric(file[["w"]])

d$inverse.weight <- 1 / d$w
fit <- lme(y ~ 0 + f, data = d, random = list(g = ~ 1 + x), weights = varFixed(~ inverse.weight), method = "REML", na.action = na.omit)
print(summary(fit))
print(logLik(fit))
if (inherits(fit, "lme")) print(list(VarCorr(fit), ranef(fit)))

# At the maximum: log-likelihood 2.579035423, from 14 rows
#   fa: -0.5514412, SE 0.2834649
#   fb: -0.8704868, SE 0.2817529
#   fc: -0.7164844, SE 0.2838749
#   covariance of (Intercept), x in g: 0.3894132 -0.02613042 -0.02613042 0.00582505
#   residual variance: 0.009597038
