library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$id <- factor(file[["id"]], levels = c("p1", "p2", "p3", "p4", "p5", "p6"))

fit <- glmmTMB(y ~ 1 + (1 | id), data = d, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -136.5997659, from 30 rows
#   (Intercept): -9.093705, SE 4.628155
#   covariance of (Intercept) in id: 0
#   residual variance: 642.5944
