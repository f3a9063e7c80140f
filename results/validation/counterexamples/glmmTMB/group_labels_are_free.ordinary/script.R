library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("nobody", "a b", "\U00004f53", "None", "1.0", "01", "1"))
d$t <- as.numeric(file[["t"]])

d$visit. <- factor(d$t, levels = as.numeric(seq(1, 7)))
fit <- glmmTMB(y ~ 0 + x + (1 | g) + ar1(0 + visit. | g), data = d, dispformula = ~ 0, REML = FALSE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -67.2286888, from 42 rows
#   x: 0.1017166, SE 0.1363368
#   covariance of (Intercept) in g: 1.398265
#   residual variance: 1.011665
#   residual correlation: -0.0922737
