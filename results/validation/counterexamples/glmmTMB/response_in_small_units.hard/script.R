library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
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

# At the maximum: log-likelihood 172.2988006, from 31 rows
#   (Intercept): -0.002750417, SE 0.0001482474
#   trtb: 0.003783681, SE 0.0001586601
#   fb: -0.001220016, SE 0.0002486955
#   fc: -0.001880916, SE 0.0002430347
#   fd: 0.002816438, SE 0.0005959176
#   x: -0.001117501, SE 6.906748e-05
#   z: 0.002427476, SE 4.51655e-05
#   residual variance: 4.499968e-06 2.109661e-06 7.076595e-07
