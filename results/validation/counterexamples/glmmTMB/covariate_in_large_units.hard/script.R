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

# At the maximum: log-likelihood -14.28137504, from 16 rows
#   (Intercept): -1.580446, SE 0.3803966
#   z: 0.3910672, SE 0.1030974
#   x: 6.67352, SE 0.1118069
#   t: 1.482129e-07, SE 1.463777e-08
#   residual variance: 0.1097209 2.400822
