library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g"))

fit <- glmmTMB(y ~ 0 + (1 + x | g), data = d, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -9.586803917, from 26 rows
#   covariance of (Intercept), x in g: 0.01421686 0.03925969 0.03925969 0.1084152
#   residual variance: 0.07909777
