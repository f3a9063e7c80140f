library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("8", "9"))
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("8", "9", "10", "11", "12", "13", "14", "15"))
d$k <- factor(file[["k"]], levels = c("8", "9", "10", "11", "12", "13", "14"))

fit <- glmmTMB(y ~ trt + x + (1 | g) + (1 | k), data = d, REML = FALSE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -129.9986472, from 34 rows
#   (Intercept): -23.18079, SE 5.608192
#   trt9: -23.94162, SE 7.320244
#   x: 15.96805, SE 1.977251
#   covariance of (Intercept) in g: 73.37881
#   covariance of (Intercept) in k: 34.93185
#   residual variance: 68.86134
