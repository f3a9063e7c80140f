library(mmrm)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$t <- as.numeric(file[["t"]])
d$w <- as.numeric(file[["w"]])
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("a", "b"))
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"))

fit <- mmrm(y ~ trt + t + trt:t + sp_exp(t | g), data = d, reml = TRUE, weights = d$w)
print(summary(fit))
print(logLik(fit))

# At the maximum: log-likelihood -30.41167556, from 30 rows
#   (Intercept): -2.313512, SE 0.4235007
#   trtb: -1.431683, SE 0.524444
#   t: 0.4987098, SE 0.09322484
#   trtb:t: 2.295761, SE 0.1278463
#   residual variance: 1.493629
#   residual correlation: 0.9463943
