library(lmerTest)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"))
d$h <- factor(file[["h"]], levels = c("a", "b", "c"))

fit <- lmer(y ~ 0 + (1 + x | g) + (1 | g:h), data = d, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -200.9468948, from 127 rows
#   covariance of (Intercept), x in g: 0.06629684 -0.1513312 -0.1513312 0.4899833
#   covariance of (Intercept) in g:h: 0.1735946
#   residual variance: 1.026614
