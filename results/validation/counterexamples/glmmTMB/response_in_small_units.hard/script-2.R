library(glmmTMB)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "b"))
d$f <- factor(file[["f"]], levels = c("a", "b", "c", "d"))
d$x <- as.numeric(file[["x"]])
d$z <- as.numeric(file[["z"]])
d$visit <- factor(file[["visit"]], levels = c("a", "b", "c"))
d$g <- factor(file[["g"]], levels = c("d", "i", "j", "k", "l", "m", "n", "o", "p", "q", "r"))

d$visit. <- factor(d$visit, levels = c("a", "b", "c"))
fit <- glmmTMB(y ~ trt + f + x + z + us(0 + visit. | g), data = d, dispformula = ~ 0, REML = FALSE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -113.2217509, from 31 rows
#   (Intercept): -27.50417, SE 1.482474
#   trtb: 37.83681, SE 1.586601
#   fb: -12.20016, SE 2.486955
#   fc: -18.80916, SE 2.430347
#   fd: 28.16438, SE 5.959176
#   x: -11.17501, SE 0.6906748
#   z: 24.27476, SE 0.451655
#   residual variance: 449.9968 210.9661 70.76595
