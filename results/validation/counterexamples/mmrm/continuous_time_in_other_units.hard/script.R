library(mmrm)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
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

# At the maximum: log-likelihood -42.21147027, from 30 rows
#   (Intercept): -2.313512, SE 0.4235007
#   trtb: -1.431683, SE 0.524444
#   t: 0.001366328, SE 0.0002554105
#   trtb:t: 0.006289757, SE 0.0003502637
#   residual variance: 1.493629
#   residual correlation: 0.9998491
