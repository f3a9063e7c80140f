library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "b"))
d$x <- as.numeric(file[["x"]])
d$side <- factor(file[["side"]], levels = c("a", "b"))
d$g <- factor(file[["g"]], levels = c("a", "b", "d", "e", "f", "g", "h", "i", "j", "k", "l"))

fit <- glmmTMB(y ~ trt + x + (1 + side | g), data = d, REML = FALSE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -1188.210581, from 143 rows
#   (Intercept): 384.2403, SE 581.0517
#   trtb: -270.0932, SE 787.8673
#   x: 1071.817, SE 69.50338
#   covariance of (Intercept), sideb in g: 1600344 11044 11044 205883.5
#   residual variance: 705922.5
