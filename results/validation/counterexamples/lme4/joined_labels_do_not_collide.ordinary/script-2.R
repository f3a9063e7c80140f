library(lmerTest)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h"))
d$h <- factor(file[["h"]], levels = c("a", "b", "c"))
d$k <- factor(file[["k"]], levels = c("a", "b", "c", "d", "e", "f"))

fit <- lmer(y ~ 1 + (1 | g/h) + (1 | k), data = d, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -74.72217018, from 41 rows
#   (Intercept): 0.7187927, SE 0.7698693
#   covariance of (Intercept) in g: 2.236896
#   covariance of (Intercept) in h:g: 1.349377
#   covariance of (Intercept) in k: 0.9874713
#   residual variance: 0.7043345
