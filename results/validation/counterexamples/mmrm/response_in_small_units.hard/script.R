library(mmrm)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$visit <- factor(file[["visit"]], levels = c("a", "b", "c"))
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "b"))
d$f <- factor(file[["f"]], levels = c("a", "b", "c", "d"))
d$x <- as.numeric(file[["x"]])
d$z <- as.numeric(file[["z"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p", "q", "r", "s", "t", "u", "v", "w", "x"))

d$visit. <- factor(d$visit, levels = c("a", "b", "c"))
fit <- mmrm(y ~ trt + f + x + z + f:x + us(visit. | g), data = d, reml = FALSE)
print(summary(fit))
print(logLik(fit))

# At the maximum: log-likelihood 1070.130877, from 63 rows
#   (Intercept): -2.814726e-08, SE 2.312605e-09
#   trtb: 3.646221e-08, SE 1.600179e-09
#   fb: -1.621293e-08, SE 4.33705e-09
#   fc: -1.93175e-08, SE 3.652795e-09
#   fd: 1.366853e-08, SE 3.774648e-09
#   x: -7.796837e-09, SE 2.673173e-09
#   z: 2.423369e-08, SE 6.222966e-10
#   fb:x: -5.483812e-10, SE 3.363496e-09
#   fc:x: -6.763612e-09, SE 3.29778e-09
#   fd:x: -2.601353e-08, SE 3.675843e-09
#   residual variance: 1.327571e-16 1.474762e-16 2.258772e-16
