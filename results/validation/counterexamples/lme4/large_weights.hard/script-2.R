library(lmerTest)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$t <- as.numeric(file[["t"]])
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g"))

fit <- lmer(y ~ t + (1 + t + x | g), data = d, REML = TRUE, weights = w)
print(summary(fit))
print(logLik(fit))
print(VarCorr(fit), comp = "Variance")
print(ranef(fit))
if (isREML(fit)) print(coef(summary(fit, ddf = "Kenward-Roger")))

# At the maximum: log-likelihood -73.06062148, from 46 rows
#   (Intercept): 1.391922, SE 0.4150622
#   t: -0.09271496, SE 0.05638097
#   covariance of (Intercept), t, x in g: 0.7549798 -0.0353833 -0.1176426 -0.0353833 0.01218428 0.01828923 -0.1176426 0.01828923 0.05333734
#   residual variance: 0.9097339
