library(nlme)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$g <- factor(file[["g"]], levels = c("8", "9", "10", "11", "12", "13", "14", "15", "16", "17", "18", "19", "20", "21", "22", "23", "24", "25", "26", "27", "28", "29", "30", "31", "32", "33", "34", "35", "36", "37", "38", "39", "40"))
d$y <- as.numeric(file[["y"]])
d$trt <- factor(file[["trt"]], levels = c("8", "9"))
d$x <- as.numeric(file[["x"]])
d$t <- as.numeric(file[["t"]])

fit <- lme(y ~ trt + x, data = d, random = list(g = ~ 1), correlation = corAR1(form = ~ t | g), method = "ML", na.action = na.omit)
print(summary(fit))
print(logLik(fit))
if (inherits(fit, "lme")) print(list(VarCorr(fit), ranef(fit)))

# At the maximum: log-likelihood -21.05355851, from 125 rows
#   (Intercept): 999999.9, SE 0.04814582
#   trt9: 0.3312439, SE 0.06774156
#   x: 0.2055815, SE 0.02453408
#   covariance of (Intercept) in g: 0.00251451
#   residual variance: 0.08646569
#   residual correlation: 0.3345472
