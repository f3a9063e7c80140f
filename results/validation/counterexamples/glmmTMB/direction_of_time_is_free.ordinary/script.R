library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$t <- as.numeric(file[["t"]])
d$g <- factor(file[["g"]], levels = c("8", "9", "10", "11", "12", "13"))

d$visit. <- factor(d$t, levels = as.numeric(seq(15, 19)))
fit <- glmmTMB(y ~ t + ar1(0 + visit. | g), data = d, dispformula = ~ 0, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -8.336636341, from 30 rows
#   (Intercept): -0.1798992, SE 0.6015908
#   t: 0.01476796, SE 0.03527421
#   residual variance: 0.08119715
#   residual correlation: -0.09499366
