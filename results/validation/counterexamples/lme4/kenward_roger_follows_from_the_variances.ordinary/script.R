library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d"))

fit <- lmer(y ~ 1 + (1 | g), data = d, REML = TRUE, weights = w)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -18.16447988, from 10 rows
#   (Intercept): -0.3110728, SE 0.6974477
#   covariance of (Intercept) in g: 1.264505
#   residual variance: 4.630024
