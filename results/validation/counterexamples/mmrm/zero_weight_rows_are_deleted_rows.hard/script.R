library(mmrm)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$t <- as.numeric(file[["t"]])
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "b"))
d$x <- as.numeric(file[["x"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e"))

fit <- mmrm(y ~ trt + x + sp_exp(t | g), data = d, reml = TRUE, weights = d$w)
print(summary(fit))
print(logLik(fit))

# At the maximum: log-likelihood -73.18059642, from 24 rows
#   (Intercept): 23.13086, SE 2.462054
#   trtb: 12.51229, SE 3.973754
#   x: 12.06907, SE 1.443346
#   residual variance: 51.86267
#   residual correlation: 0.4206113
