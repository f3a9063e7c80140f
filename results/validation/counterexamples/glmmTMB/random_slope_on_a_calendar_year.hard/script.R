library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "A"))
d$f <- factor(file[["f"]], levels = c("a", "A", "a "))
d$x <- as.numeric(file[["x"]])
d$z <- as.numeric(file[["z"]])
d$t <- as.numeric(file[["t"]])
d$g <- factor(file[["g"]], levels = c("a", "A", "a ", "NA", "\U000000e9", "e\U00000301", "1", "01", "1.0", "None", "\U00004f53"))

fit <- glmmTMB(y ~ trt + f + x + z + f:x + (1 + t | g), data = d, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -34.49643976, from 59 rows
#   (Intercept): 0.580971, SE 0.2990379
#   trtA: 0.08854712, SE 0.2654443
#   fA: 0.5441877, SE 0.1118438
#   fa : -0.04043803, SE 0.1220157
#   x: 0.8578401, SE 0.08419393
#   z: -1.07153, SE 0.1205303
#   fA:x: 0.04450124, SE 0.1048307
#   fa :x: -0.1960567, SE 0.09575824
#   covariance of (Intercept), t in g: 11.05853 -0.1048839 -0.1048839 0.001008623
#   residual variance: 0.09859516
