library(mmrm)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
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

# At the maximum: log-likelihood -235.4348711, from 63 rows
#   (Intercept): -28.14726, SE 2.312605
#   trtb: 36.46221, SE 1.600179
#   fb: -16.21293, SE 4.33705
#   fc: -19.3175, SE 3.652795
#   fd: 13.66853, SE 3.774648
#   x: -7.796837, SE 2.673173
#   z: 24.23369, SE 0.6222966
#   fb:x: -0.5483812, SE 3.363496
#   fc:x: -6.763612, SE 3.29778
#   fd:x: -26.01353, SE 3.675843
#   residual variance: 132.7571 147.4762 225.8772
