library(lmerTest)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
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

# At the maximum: log-likelihood -194.2552361, from 18 rows
#   (Intercept): -105654.6, SE 415532.3
#   fb: -1371522, SE 482921.4
#   fc: -248576.9, SE 536981.9
#   fd: 3090374, SE 502367.5
#   fe: 1106119, SE 489456
#   covariance of (Intercept) in g: 4.330675e+10
#   residual variance: 3.081546e+11
