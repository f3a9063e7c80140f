library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$site <- factor(file[["site"]], levels = c("a", "b"))
d$id <- factor(file[["id"]], levels = c("p1", "p2", "p3", "p4", "p5", "p6"))

fit <- glmmTMB(y ~ site + (1 | id), data = d, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -45.01698125, from 12 rows
#   (Intercept): 8.567767, SE 7.691937
#   siteb: -15.66627, SE 8.776961
#   covariance of (Intercept) in id: 123.8902
#   residual variance: 231.1051
