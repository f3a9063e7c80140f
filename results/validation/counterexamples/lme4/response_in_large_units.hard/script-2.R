library(lmerTest)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$f <- factor(file[["f"]], levels = c("a", "b", "c", "d", "e"))
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h"))

fit <- lmer(y ~ f + (1 | g), data = d, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -14.65359885, from 18 rows
#   (Intercept): -0.1056546, SE 0.4155323
#   fb: -1.371522, SE 0.4829214
#   fc: -0.2485769, SE 0.5369819
#   fd: 3.090374, SE 0.5023675
#   fe: 1.106119, SE 0.489456
#   covariance of (Intercept) in g: 0.04330675
#   residual variance: 0.3081546
