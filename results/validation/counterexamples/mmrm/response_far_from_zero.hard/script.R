library(mmrm)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$visit <- factor(file[["visit"]], levels = c("a", "b", "c", "d"))
d$y <- as.numeric(file[["y"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f"))

d$visit. <- factor(d$visit, levels = c("a", "b", "c", "d"))
fit <- mmrm(y ~ 1 + us(visit. | g), data = d, reml = TRUE)
print(summary(fit))
print(logLik(fit))

# At the maximum: log-likelihood -8.634532692, from 20 rows
#   (Intercept): 1000002, SE 0.03777963
#   residual variance: 0.4629198 0.5508453 0.6942029 0.4276272
