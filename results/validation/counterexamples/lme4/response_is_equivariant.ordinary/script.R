library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$t <- as.numeric(file[["t"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"))
d$k <- factor(file[["k"]], levels = c("a", "b", "c", "d", "e", "f"))

fit <- lmer(y ~ t + (1 | g) + (1 | k), data = d, REML = FALSE, weights = w)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood 12.71669945, from 72 rows
#   (Intercept): -0.8119101, SE 0.1352538
#   t: 3.622839, SE 0.02922551
#   covariance of (Intercept) in g: 0.0638128
#   covariance of (Intercept) in k: 0.0134482
#   residual variance: 0.05843398
