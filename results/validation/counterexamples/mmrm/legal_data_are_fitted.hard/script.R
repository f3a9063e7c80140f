library(mmrm)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$visit <- factor(file[["visit"]], levels = c("a", "b", "c", "d"))
d$y <- as.numeric(file[["y"]])
d$f <- factor(file[["f"]], levels = c("a", "b", "c"))
d$g <- factor(file[["g"]], levels = c("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o"))

d$visit. <- factor(d$visit, levels = c("a", "b", "c", "d"))
fit <- mmrm(y ~ f + us(visit. | g), data = d, reml = FALSE)
print(summary(fit))
print(logLik(fit))

# At the maximum: log-likelihood -144.9323444, from 40 rows
#   (Intercept): 5.533678, SE 0.9024391
#   fb: 11.34124, SE 1.003051
#   fc: 20.95287, SE 1.184578
#   residual variance: 275.2529 616.7857 58.53744 202.9753
