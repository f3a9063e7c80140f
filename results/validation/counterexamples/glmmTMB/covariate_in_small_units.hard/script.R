library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h"))
d$k <- factor(file[["k"]], levels = c("a", "b", "c", "d", "e", "f", "g"))

fit <- glmmTMB(y ~ 0 + x + (1 | g) + (1 | k), data = d, REML = FALSE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -150.8288328, from 40 rows
#   x: 2475.772, SE 117.7859
#   covariance of (Intercept) in g: 35.3937
#   covariance of (Intercept) in k: 55.62163
#   residual variance: 64.92675
