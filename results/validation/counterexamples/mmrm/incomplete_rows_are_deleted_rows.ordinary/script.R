library(mmrm)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$visit <- factor(file[["visit"]], levels = c("a", "b", "c"))
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "b"))
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n"))

d$visit. <- factor(d$visit, levels = c("a", "b", "c"))
fit <- mmrm(y ~ trt + x + us(visit. | g), data = d, reml = FALSE)
print(summary(fit))
print(logLik(fit))

# At the maximum: log-likelihood -137.6644882, from 42 rows
#   (Intercept): -21.83842, SE 1.803053
#   trtb: 9.769731, SE 2.604977
#   x: 13.82845, SE 0.5360454
#   residual variance: 35.8358 136.7583 121.3049
