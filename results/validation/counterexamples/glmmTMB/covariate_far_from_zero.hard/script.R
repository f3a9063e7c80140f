library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$z <- as.numeric(file[["z"]])
d$x <- as.numeric(file[["x"]])
d$t <- as.numeric(file[["t"]])
d$s <- factor(file[["s"]], levels = c("a", "b"))

fit <- glmmTMB(y ~ z + x + t, data = d, dispformula = ~ s, REML = FALSE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -60.6581381, from 48 rows
#   (Intercept): -134159.8, SE 12847.05
#   z: 0.3514504, SE 0.1314148
#   x: 6.510585, SE 0.1068617
#   t: 1.341587, SE 0.1284679
#   residual variance: 0.308693 1.741068
